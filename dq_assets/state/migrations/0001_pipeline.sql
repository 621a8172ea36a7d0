-- Runs on SQLite and on Postgres. Times are ISO 8601 text in UTC, days are ISO text, and flags are 0 or 1.

create table deliveries (
    id {serial},
    source text not null,
    path text not null,
    modified_ns bigint not null,
    size bigint not null,
    stamp text not null,
    content text not null,
    landed text not null,
    seen text not null,
    dismissed integer not null default 0
);
create index deliveries_by_path on deliveries (source, path, id);

-- A row is written before its Delta commit, and counts once `pending` has been cleared.
create table versions (
    table_name text not null,
    version integer not null,
    published_at text not null,
    correction integer not null,
    pending text,
    snapshots text not null,
    basis text not null,
    primary key (table_name, version)
);

create table runs (
    id {serial},
    run_id text not null unique,
    environment text not null,
    business_day text not null,
    started_at text not null,
    finished_at text,
    url text,
    error text
);

create table table_results (
    id {serial},
    run_id text not null,
    environment text not null,
    business_day text not null,
    checked_at text not null,
    table_name text not null,
    status text not null,
    version integer not null,
    through text,
    row_count bigint not null,
    days_written integer not null,
    suspect integer not null,
    corrected integer not null,
    causes text not null,
    message text not null
);
create index table_results_by_table on table_results (table_name, id);
create index table_results_by_day on table_results (business_day);

create table check_results (
    id {serial},
    table_result bigint not null references table_results (id),
    check_name text not null,
    kind text not null,
    outcome text not null,
    result text not null
);
create index check_results_by_table_result on check_results (table_result);

create table decisions (
    id {serial},
    table_name text not null,
    kind text not null,
    decision text not null
);

-- The project's tables as of its last run, so that what was removed stops being shown.
create table project_tables (
    table_name text primary key,
    owner text not null,
    position integer not null
);

-- The days that each content held when it was last read, published or not.
create table content_days (
    source text not null,
    content text not null,
    days text not null,
    primary key (source, content)
);
