"""Pure: facts and intent to results, one module a theme, one small function a check."""
