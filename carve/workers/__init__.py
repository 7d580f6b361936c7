"""Where commands run: slots, the workers that own them, and the pool that finds one."""
