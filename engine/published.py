"""Reading what a workspace has published. It takes no lock, and a run may be under way."""

from pathlib import Path

import pandas as pd

from clipmill.engine.errors import InputError
from clipmill.engine.request import Request
from clipmill.engine.stage import Stage
from clipmill.storage.bundles import Bundle, Bundles
from clipmill.storage.shards import Row, read_shard
from clipmill.storage.upkeep import damage
from clipmill.storage.views import Record


class Published:
    def __init__(self, request: Request) -> None:
        self._request, self._root = request, request.store.root
        self.views, self.owners = request.views, request.graph.owners()

    def record(self, stage: str) -> Record:
        record = self.views(stage).record(stage)
        if record is None:
            raise InputError(
                f"The {stage} stage has not run under these settings. "
                f"Run `clipmill run {self._request.store.workspace}`"
                f"{' with the same --set options' if self._request.overrides else ''}."
            )
        return record

    def has(self, table: str) -> bool:
        record = self.views(self.owners[table]).record(self.owners[table])
        return record is not None and table in record["tables"]

    def path(self, table: str) -> Path:
        if table not in self.owners:
            if idle := self._request.registry.graph.owners().get(table):
                raise InputError(
                    f"There is no {table} table, since the settings ask nothing of {idle}."
                )
            tables = ", ".join(self.owners)
            raise InputError(f"There is no table {table!r}. The tables are {tables}.")
        stage = self.owners[table]
        record = self.record(stage)
        if table not in record["tables"]:
            raise InputError(f"There is no {table} table, since {stage} had nothing to do.")
        if not all(path.exists() for path in self.views(stage).table_files(record, table)):
            raise self._damaged(table)
        return self._root / record["tables"][table]

    def table(self, name: str) -> pd.DataFrame:
        table = pd.read_parquet(self.path(name))
        # Files are named by checksum, so only a sort gives an order that history cannot change.
        node = self._request.graph.get(self.owners[name])
        order = [column for column in (node.stage if node else Stage).sort_by if column in table]
        return table.sort_values(order, kind="stable", ignore_index=True) if order else table

    def rows(self, stage: str) -> dict[str, Row]:
        """Return the rows of a per-clip stage, in id order."""
        rows: dict[str, Row] = {}
        for name in self.record(stage)["uses"]:
            if not name.endswith(".parquet"):  # It is the bundle of another table.
                continue
            if (shard := read_shard(self._root / name)) is None:
                raise self._damaged(stage)
            rows |= {row.entry.name: row for row in shard.rows()}
        return dict(sorted(rows.items()))

    def checked_bundle(self, stage: str, job: str) -> Bundle:
        """Return the files of a published job, such as a model's, if their checksums hold."""
        bundle = Bundles(self._request.store, stage).get(self.record(stage)["state"]["keys"][job])
        if bundle is None:
            raise InputError(f"The files of {job} are damaged. `clipmill run` repairs them.")
        files = [(bundle.folder / file, checksum) for file, checksum in bundle.digests.items()]
        for path, _ in damage(files):
            raise InputError(f"{path} is damaged. Delete it, and `clipmill run` makes it again.")
        return bundle

    def _damaged(self, table: str) -> InputError:
        return InputError(f"A file of the {table} table is damaged. `clipmill run` repairs it.")
