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
