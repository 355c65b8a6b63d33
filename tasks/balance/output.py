"""The output of the balance stage."""

from clipmill.engine.output import JobOutput
from clipmill.tasks.balance.settings import BalanceSettings


class BalanceOutput(JobOutput):
    """It has the tables `balance` and `classes`."""

    settings: BalanceSettings

    def classes(self) -> list[str]:
        """Return the names of the classes that are kept, in the order of their ids."""
        table = self.table("classes")
        return list(table["label"][table["class_id"] >= 0])
