"""The displays. They only draw: every statistic comes from the layers below."""

from . import old_paths

old_paths.register()
