"""Rules for the watcher, which polls the nodes between validations, and for schedules."""
