#include "daemon/session/service.h"

void service_init(struct service *service, const struct protocol *protocol, struct config *config)
{
    struct list *lists[] = { &service->conns,   &service->ready,   &service->dirty,
                             &service->gated,   &service->to_sync, &service->syncing,
                             &service->to_store };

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
