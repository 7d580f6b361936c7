"""Workers in Ray actors. Only the gateway process and the actors ever import Ray."""
