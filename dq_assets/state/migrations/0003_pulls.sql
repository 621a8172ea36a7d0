-- For each delivery that was pulled from a database: where the pull began, and how far it got.
create table pulls (
    id {serial},
    source text not null,
    pull text not null
);
create index pulls_by_source on pulls (source, id);
