"""The command line. Client commands start quickly because they import no Django and no pydantic."""
