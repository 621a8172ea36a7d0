"""dbt builds in schemas of dq's, from which one transaction refills the published tables."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import psycopg

from dq_assets.adapters.postgresql.session import LONGEST_NAME, WriteSession
from dq_assets.core.errors import BuildError
from dq_assets.core.sql import Sql, join, name, names, sql
from dq_assets.dbt.manifest import Node
from dq_assets.dbt.staging import SUFFIX, Staging
from dq_assets.engines.databases.settings import Connection

MARK = "Staging for dq-assets. Nothing here has been checked."
_KINDS = {"r": Sql("table"), "p": Sql("table"), "v": Sql("view"), "m": Sql("materialized view")}
_READING = """
    with recursive reading(id, depth) as (
        select to_regclass({t})::oid, 0 union all
        select ev_class, depth + 1 from reading join pg_depend on refobjid = id and classid = 'pg_rewrite'::regclass
        join pg_rewrite r on r.oid = objid where ev_class <> id)
    select id::regclass::text from reading where depth > 0 group by id order by max(depth)"""


@dataclass(frozen=True)
class TableOrView:
    """Enough to make a view again, and to give anything its rights again."""

    name: Sql
    kind: Sql
    definition: str
    owner: str
    options: str | None
    grants: list[Sql]
    indexes: list[Sql]
    row_security: bool
    column_grants: bool


class SchemaStaging(Staging):
    def __init__(self, nodes: Sequence[Node], called: str, connection: Connection) -> None:
        super().__init__(nodes)
        self.connection, self._session = connection, WriteSession(called, connection)
        self._schemas = sorted({node.schema for node in self.nodes})

    def schema_of(self, node: Node) -> str:
        return node.schema if node.is_source else node.schema + SUFFIX

    def prepare(self) -> None:
        with self._session as session:
            self._begin()
            self._drop_staging()
            for schema in self._schemas:
                session.execute("create schema {s}; comment on schema {s} is {m}", s=name(schema + SUFFIX), m=MARK)
                session.create_schema(schema)  # A hook may grant on it by name.
            for node in (node for node in self.nodes if self._find(_published(node))):
                parts = {"staged": self._staged(node), "published": _published(node)}
                if not node.selected:
                    session.execute("create view {staged} as select * from {published}", **parts)
                elif node.kind in ("incremental", "snapshot"):
                    copy = (
                        "create table {staged} (like {published} including all); insert into {staged} table {published}"
                    )
                    session.execute(copy + "; analyze {staged}", **parts)
            session.link.commit()

    def seal(self) -> None:
        """A right to use a staging schema was meant for the published one."""
        query = (
            "select coalesce(nullif(grantee, 0)::regrole::text, 'public') from pg_namespace, aclexplode(nspacl)"
            " where nspname = {s} and privilege_type = 'USAGE' and grantee <> nspowner"
        )
        with self._session as session:
            for schema in self._schemas:
                for (role,) in session.execute(query, s=schema + SUFFIX):
                    moved = "revoke usage on schema {staging} from {role}; grant usage on schema {s} to {role}"
                    session.execute(moved, staging=name(schema + SUFFIX), s=name(schema), role=Sql(role))
            session.link.commit()

    @contextmanager
    def publishing(self, passed: Sequence[Node]) -> Iterator[str]:
        with self._session as session:
            self._begin()
            dropped: dict[str, TableOrView] = {}
            for node in passed:
                self._refuse_to_drop_row_security(node)
            # Rows first. Whatever is redefined is locked from then until the commit.
            alike = [node for node in passed if self._has_its_shape(node)]
            for node in sorted(alike, key=lambda node: bool(self._new_columns(node))):
                self._refill(node)
            for node in (node for node in passed if node not in alike):
                self._redefine(node, dropped)
            for view in (view for view in dropped.values() if view.kind != "table" and not self._find(view.name)):
                self._restore(view)
            if all(node in passed for node in self.nodes if node.selected):
                self._drop_staging()
            yield session.transaction_id()
            session.link.commit()

    def close(self) -> None:
        """What was held stays in staging until the next run, for its owner to look at."""

    def _begin(self) -> None:
        self._session.begin(" ".join(self._schemas))
        self._session.execute("set local search_path = ''")  # So that a view's definition names every schema.

    def _drop_staging(self) -> None:
        for staging in (schema + SUFFIX for schema in self._schemas):
            if len(staging.encode()) > LONGEST_NAME:
                raise BuildError(f"Postgres would cut the name of the schema {staging}")
            query = "select obj_description(oid, 'pg_namespace') from pg_namespace where nspname = {s}"
            for (comment,) in self._session.execute(query, s=staging):
                if comment != MARK:
                    raise BuildError(f"dq did not create the schema {staging}, so it will not stage there")
                self._session.execute("drop schema {s} cascade", s=name(staging))

    def _refuse_to_drop_row_security(self, node: Node) -> None:
        old = self._find(_published(node))
        if self._found(self._staged(node)).row_security and not (old and old.row_security):
            raise BuildError(
                f"a hook gives {node.name} row security, which dq does not copy. Build it once with dbt itself"
            )

    def _has_its_shape(self, node: Node) -> bool:
        old, new = self._find(_published(node)), self._find(self._staged(node))
        if not old or not new or {old.kind, new.kind} != {"table"}:
            return False
        return self._session.columns(old.name).items() <= self._session.columns(new.name).items()

    def _new_columns(self, node: Node) -> list[str]:
        has = self._session.columns(_published(node))
        return [column for column in self._session.columns(self._staged(node)) if column not in has]

    def _refill(self, node: Node) -> None:
        types = self._session.columns(self._staged(node))
        for column in self._new_columns(node):
            added = sql("alter table {t} add column {c} {k}", t=_published(node), c=name(column), k=Sql(types[column]))
            self._session.patiently(added)
        columns = names(types)
        statements = "delete from {t}; insert into {t} ({c}) select {c} from {s}; analyze {t}"
        self._session.execute(statements, t=_published(node), c=columns, s=self._staged(node))
        self._grant(self._found(self._staged(node)).grants, _published(node))

    def _redefine(self, node: Node, dropped: dict[str, TableOrView]) -> None:
        session, table, new = self._session, _published(node), self._found(self._staged(node))
        old, definition = self._find(table), Sql(self._unstaged(new.definition))
        if old and old.kind == new.kind == "view" and self._replaced_in_place(old, definition):
            self._grant(new.grants, table)
            return
        if old:
            readers = [self._found(Sql(reader)) for (reader,) in session.execute(_READING, t=str(table))]
            for relation in [*reversed(readers), old]:
                if relation.row_security or relation.column_grants:
                    raise BuildError(
                        f"to change {node.name} would drop the policies or column grants of {relation.name}"
                    )
                session.patiently(sql("drop {k} {t}", k=relation.kind, t=relation.name))
            for relation in [old, *readers]:
                dropped[relation.name] = dropped.pop(relation.name, relation)
        session.create_schema(node.schema)
        if new.kind == "view":
            session.execute("create view {t} as {d}", t=table, d=definition)
        else:
            session.execute(
                "create table {t} (like {s} including all); insert into {t} table {s}; analyze {t}", t=table, s=new.name
            )
        before = dropped.get(self._found(table).name)
        self._grant([*new.grants, *(before.grants if before else ())], table)

    def _replaced_in_place(self, view: TableOrView, definition: Sql) -> bool:
        try:
            if view.definition != definition:
                self._session.patiently(sql("create or replace view {t} as {d}", t=view.name, d=definition))
        except psycopg.errors.InvalidTableDefinition:  # Its columns have changed.
            return False
        return True

    def _restore(self, view: TableOrView) -> None:
        options = Sql(f"with ({view.options})" if view.options else "")
        try:
            statements = "create {k} {t} {o} as {d}; alter {k} {t} owner to {owner}"
            self._session.execute(
                statements, k=view.kind, t=view.name, o=options, d=Sql(view.definition), owner=name(view.owner)
            )
        except psycopg.ProgrammingError as error:
            raise BuildError(f"the change would break the view {view.name}: {error.diag.message_primary}") from None
        self._grant(view.grants, view.name)
        for index in view.indexes:
            self._session.execute("{index}", index=index)

    def _grant(self, grants: Sequence[Sql], table: Sql) -> None:
        if missing := set(grants) - set(self._found(table).grants):
            self._session.execute(
                "{g}", g=join((Sql(grant.replace(" on $ ", f" on {table} ", 1)) for grant in sorted(missing)), "; ")
            )

    def _unstaged(self, definition: str) -> str:
        for schema in self._schemas:
            spellings = f'{re.escape(name(schema + SUFFIX))}|(?<![\\w."]){re.escape(schema + SUFFIX)}'
            [(plain,)] = self._session.execute("select quote_ident({s})", s=schema)
            definition = re.sub(rf"(?:{spellings})(?=\.)", plain.replace("\\", r"\\"), definition)
        return definition

    def _found(self, relation: Sql) -> TableOrView:
        if not (found := self._find(relation)):
            raise BuildError(f"dbt did not build {relation}. Is `dbt.connection` the database of dbt's profile?")
        return found

    def _find(self, relation: Sql) -> TableOrView | None:
        query = """
            select oid::regclass::text, relkind, rtrim(coalesce(pg_get_viewdef(oid), ''), ';'),
                pg_get_userbyid(relowner), array_to_string(reloptions, ', '), array(
                select format('grant %s on $ to %s%s', privilege_type,
                    coalesce(nullif(grantee, 0)::regrole::text, 'public'),
                    case when is_grantable then ' with grant option' end)
                from aclexplode(relacl) where grantee <> relowner),
                array(select pg_get_indexdef(indexrelid) from pg_index where indrelid = oid), relrowsecurity,
                exists (select from pg_attribute where attrelid = oid and attacl <> '{{}}')
            from pg_class where oid = to_regclass({t})"""
        for called, kind, definition, owner, options, grants, indexes, *guarded in self._session.execute(
            query, t=str(relation)
        ):
            return TableOrView(
                Sql(called),
                _KINDS[kind],
                definition,
                owner,
                options,
                [*map(Sql, grants)],
                [*map(Sql, indexes)],
                *guarded,
            )
        return None

    def _staged(self, node: Node) -> Sql:
        return sql("{s}.{t}", s=name(self.schema_of(node)), t=name(node.alias))


def _published(node: Node) -> Sql:
    return sql("{s}.{t}", s=name(node.schema), t=name(node.alias))
