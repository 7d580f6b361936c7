"""One asyncio loop that asks the search, asks the cache, fills free slots and keeps the best."""
