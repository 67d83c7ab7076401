"""`python -m dartboard`."""

from dartboard.cli import main

raise SystemExit(main())
