"""`python -m eigencurves`."""

from eigencurves.cli import main

raise SystemExit(main())
