"""The output of the audit stage."""

from clipmill.engine.output import JobOutput

PAGE, SUGGESTIONS = "audit.html", "suggestions.csv"


class AuditOutput(JobOutput):
    """It has the table `audit`, with the worst findings first."""
