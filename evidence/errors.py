from agents.wording import WordedError

# What reading a value of the wrong form raises.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError)


class Unproven(WordedError):
    """The evidence does not prove what it says. The phrase names the first fault."""
