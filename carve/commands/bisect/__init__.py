"""carve bisect: finding the commit that brought a failure."""
