import sys

from elefant.cli.main import main

sys.exit(main())
