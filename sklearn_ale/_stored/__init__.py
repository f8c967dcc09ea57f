"""What users stored: the one place that knows of earlier releases.

- ``paths.py`` says where the classes that old pickles name are today.
- ``upgrades.py`` turns the state of an old object into today's.
- ``json_format.py`` writes and reads JSON, with the values of ``json_values.py``.

The package imports this first, so that ``paths.py`` sees every other import.
"""

import sys

from .paths import OldModules

sys.meta_path.insert(0, OldModules())
