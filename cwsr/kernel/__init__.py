"""Finding, checking and updating the handlers of a Linux tree."""
