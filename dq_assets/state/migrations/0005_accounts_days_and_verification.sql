-- How many rows each content had when it was last read, published or not. row_count is null if none could be read.
create table readings (
    source text not null,
    content text not null,
    row_count bigint,
    not_data bigint not null,
    erased bigint not null,
    faulty integer not null,
    settled integer not null,
    primary key (source, content)
);

-- For a table that did not get through the gate: the days whose rows came, and are not being served.
alter table table_results add column held_days text not null default '';
alter table table_results add column day_record text;

-- Sessions of the console that were signed out of, until they would have ended anyway.
create table ended_sessions (
    session text primary key,
    expires_at text not null
);

-- How far verification has got with each table, and what it has left for the next run to repair.
create table verifications (
    table_name text primary key,
    verification text not null
);

-- The digest of each served or archived file, and the day on which the file last matched it.
create table file_digests (
    table_name text not null,
    path text not null,
    digest text not null,
    checked_on text not null,
    primary key (table_name, path)
);

-- The deliveries for which a source's silver table was held. A delivery's id outlasts a rename, so no source is named.
create table holds (
    id {serial},
    hold text not null
);

-- What is left to do of erasures: to `erase` from a source and what is built from it, or to `purge` a `publish` database.
create table erasure_steps (
    id {serial},
    step text not null,
    table_name text not null
);
insert into erasure_steps (step, table_name) select 'erase', value from bookmarks where name = 'erasing' and value <> '';
insert into erasure_steps (step, table_name)
select 'purge', substr(name, 7) from bookmarks where substr(name, 1, 6) = 'purge ' and value <> '';
delete from bookmarks where name = 'erasing' or substr(name, 1, 6) = 'purge ';
