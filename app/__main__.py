"""`python -m clipmill`."""

from clipmill.cli import main

main()
