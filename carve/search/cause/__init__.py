"""Finding, among the changes between a failing tree and a passing one, those that decide."""
