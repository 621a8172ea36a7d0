-- `table_name` is empty for an incident that belongs to no table.
create table incidents (
    id {serial},
    table_name text not null,
    check_name text not null,
    resolved_at text,
    incident text not null
);
create index incidents_by_check on incidents (table_name, check_name, id);
create index incidents_by_resolution on incidents (resolved_at);

-- One row for each message on each channel. `state` is waiting, sent or refused.
create table outbox (
    id {serial},
    message_id text not null,
    channel text not null,
    thread text not null,
    message text not null,
    queued_at text not null,
    state text not null default 'waiting',
    attempts integer not null default 0,
    retry_at text,
    error text,
    unique (message_id, channel)
);
create index outbox_by_state on outbox (state, id);
create index outbox_by_thread on outbox (thread);

-- `due_at` is null on a day to which the SLA does not apply.
create table sla_days (
    business_day text primary key,
    due_at text,
    ready_at text,
    at_risk integer not null,
    missed integer not null,
    reported integer not null
);

create table bookmarks (
    name text primary key,
    value text not null
);
