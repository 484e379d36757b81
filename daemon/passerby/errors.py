"""Errors whose message alone tells the user what to mend."""


class PasserbyError(Exception):
    pass


class SettingsError(PasserbyError):
    """Starting again cannot help until the settings change."""


class ModelError(PasserbyError):
    pass


class SourceError(PasserbyError):
    pass
