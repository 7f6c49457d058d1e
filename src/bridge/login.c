#include "bridge/login.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/utf8.h"
#include "proto/encode.h"

#define SECRET_MAX (4 * KIB)
#define JWT_PREFIX "eyJ" /* `{"` in base64 */
#define SEED_PREFIX "SU"

/* libnats reads some files only when it connects, and then does not say which one failed. */
static int check_files(const struct options *options, struct problem *problem)
{
    const char *paths[] = { options->creds, options->tls_ca, options->tls_cert, options->tls_key };

    for (size_t i = 0; i < ARRAY_LEN(paths); i++)
        if (paths[i] && access(paths[i], R_OK) < 0)
            return problem_set(problem, -errno, "cannot read %s: %m", paths[i]);
    return 0;
}

/* Reads the one line of @path. */
static int read_secret(const char *path, char secret[static SECRET_MAX], struct problem *problem)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return problem_set(problem, -errno, "cannot read %s: %m", path);
    size_t size = fread(secret, 1, SECRET_MAX - 1, file);
    fclose(file);

    secret[size] = '\0';
    if (strlen(secret) < size)
        return problem_set(problem, -EINVAL, "%s is not UTF-8 text", path);
    const char *line = utf8_skip_bom(span_of(secret)).data;
    line += strspn(line, "\r\n");
    size_t length = strcspn(line, "\r\n");
    if (size == SECRET_MAX - 1 || length == 0 || line[length + strspn(line + length, "\r\n")])
        return problem_set(problem, -EINVAL, "%s must hold one line, of less than 4 KiB", path);
    memmove(secret, line, length);
    secret[length] = '\0';
    return 0;
}

static int set_secret(natsOptions *nats, const struct options *options, struct problem *problem)
{
    const char *path = options->token_file ? options->token_file : options->login_file;
    char secret[SECRET_MAX];

    int r = read_secret(path, secret, problem);
    if (r < 0)
        return r;
    /* libnats puts the secret into JSON without escaping it. */
    CLEANUP(buffer_deinit) struct buffer quoted = { 0 };
    encode_string(&quoted, span_of(secret));
    if (quoted.failed)
        return problem_set(problem, -ENOMEM, "out of memory");
    quoted.data[quoted.tail - 1] = '\0';

    char *text = quoted.data + 1, *colon = strchr(text, ':');
    if (options->token_file)
        return problem_of_nats(problem, natsOptions_SetToken(nats, text), path);
    if (!colon)
        return problem_set(problem, -EINVAL, "%s must hold USER:PASSWORD", path);
    *colon = '\0';
    return problem_of_nats(problem, natsOptions_SetUserInfo(nats, text, colon + 1), path);
}

/* Returns the first word in @path that starts with @prefix, or NULL with *@error set. The caller
 * frees either. libnats' own reader would take the CR of a line end for part of the word. */
static char *read_credential(const char *path, const char *prefix, const char *name, char **error)
{
    FILE *file = fopen(path, "re");
    char *word = NULL;

    while (file && fscanf(file, "%ms", &word) == 1 && strncmp(word, prefix, strlen(prefix)) != 0) {
        free(word);
        word = NULL;
    }
    if (!word && (file && !ferror(file) ? asprintf(error, "%s has no %s", path, name)
                                        : asprintf(error, "cannot read %s: %m", path)) < 0)
        *error = NULL;
    if (file)
        fclose(file);
    return word;
}

/* These two run at each connection, so the file can be renewed. */
static natsStatus give_jwt(char **jwt, char **error, void *path)
{
    *jwt = read_credential(path, JWT_PREFIX, "user JWT", error);
    return *jwt ? NATS_OK : NATS_ERR;
}

static natsStatus sign(char **error, unsigned char **signature, int *size, const char *nonce,
                       void *path)
{
    CLEANUP(freep) char *seed = read_credential(path, SEED_PREFIX, "user seed", error);

    if (!seed)
        return NATS_ERR;
    natsStatus status = nats_Sign(seed, nonce, signature, size);
    explicit_bzero(seed, strlen(seed));
    return status;
}

static int set_tls(natsOptions *nats, const struct options *options, struct problem *problem)
{
    natsStatus status = natsOptions_SetSecure(nats, true);

    if (status == NATS_OK && options->tls_ca)
        status = natsOptions_LoadCATrustedCertificates(nats, options->tls_ca);
    if (status == NATS_OK && options->tls_cert)
        status = natsOptions_LoadCertificatesChain(nats, options->tls_cert, options->tls_key);
    return problem_of_nats(problem, status, "cannot set up TLS");
}

int login_configure(natsOptions *nats, const struct options *options, struct problem *problem)
{
    void *creds = (void *)options->creds;
    int r = check_files(options, problem);

    if (r == 0)
        r = problem_of_nats(
            problem,
            natsOptions_SetServers(nats, (const char **)options->servers, options->server_count),
            "bad --nats");
    if (r == 0 && options->tls)
        r = set_tls(nats, options, problem);
    if (r == 0 && options->creds)
        r = problem_of_nats(
            problem, natsOptions_SetUserCredentialsCallbacks(nats, give_jwt, creds, sign, creds),
            options->creds);
    if (r == 0 && (options->token_file || options->login_file))
        r = set_secret(nats, options, problem);
    return r;
}
