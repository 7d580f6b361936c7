from carve.languages.language import Language

JSON = Language("json", "json jsonl ndjson", is_data=True, runs=False)
