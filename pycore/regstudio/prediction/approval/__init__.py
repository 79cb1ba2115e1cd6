"""The approval workflow: acceptance criteria, decisions and approval state."""
