"""synthmon: an agent that uses your site as a customer would, and tells you when it cannot."""
