import sys

from ._review import main

sys.exit(main())
