-- For a table that did not get through the gate: the days whose rows came, and are not being served.
alter table table_results add column held_days text not null default '';

-- Sessions of the console that were signed out of, until they would have ended anyway.
create table ended_sessions (
    session text primary key,
    expires_at text not null
);
