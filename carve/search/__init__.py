"""What to try next. No I/O and no clock: it proposes candidates and is told verdicts."""
