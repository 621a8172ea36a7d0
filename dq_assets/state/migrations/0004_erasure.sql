-- The archived files of a source with an erasure, each as it was when it was last found free of erased rows.
create table screened_files (
    source text not null,
    content text not null,
    stamp text not null,
    primary key (source, content)
);
