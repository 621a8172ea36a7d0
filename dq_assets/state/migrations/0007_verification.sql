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
