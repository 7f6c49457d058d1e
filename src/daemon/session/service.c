#include "daemon/session/service.h"

#include "daemon/session/conn.h"

static void on_zones_read(struct zones *zones, bool changed)
{
    struct service *service = CONTAINER_OF(zones, struct service, zones);

    if (changed) {
        service_update_clock(service);
        broker_follow_zones(service->broker);
    }
    conns_resume(&service->to_zones);
}

void service_init(struct service *service, const struct protocol *protocol, struct config *config)
{
    struct list *lists[] = { &service->conns,    &service->ready,   &service->dirty,
                             &service->gated,    &service->to_sync, &service->syncing,
                             &service->to_store, &service->to_zones };

    *service = (struct service){
        .protocol = protocol,
        .config = config,
        .loop.epoll_fd = -1,
        .clock = { .timer.fd = -1, .steps.fd = -1 },
        .supervisor = { .watchdog.fd = -1, .spare_fd = -1 },
        .watches.fd = -1,
    };
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        list_init(lists[i]);
    users_init(&service->users);
    zones_init(&service->zones, &service->loop, on_zones_read);
}

struct history_terms service_history_terms(const struct service *service)
{
    const int64_t now_ns = broker_to_wall(service->broker, broker_now(service->broker));

    return (struct history_terms){
        .max_bytes = (int64_t)MIN(service->config->max_history, INT64_MAX),
        .manual_ms = service->clock.manual ? ns_to_ms(now_ns) : INT64_MIN,
    };
}

void service_update_history(const struct service *service)
{
    if (service->history)
        history_set_terms(service->history, service_history_terms(service));
}

void service_step_wall(struct service *service, int64_t now_ns, int64_t wall_offset_ns)
{
    if (service->persist)
        persist_step_wall(service->persist, now_ns, wall_offset_ns);
    else
        broker_step_wall(service->broker, now_ns, wall_offset_ns);
}

void service_update_clock(struct service *service)
{
    struct broker *broker = service->broker;

    if (service->clock.manual)
        return;
    const struct clock_reading reading =
        clock_read(&service->clock, broker_now(broker), broker_to_wall(broker, 0));
    if (reading.stepped)
        service_step_wall(service, reading.now_ns, reading.wall_offset_ns);
    else
        broker_set_time(broker, reading.now_ns);
    if (reading.lost_ns)
        broker_extend_leases(broker, reading.lost_ns);
}
