"""Sources and sinks: everything that knows how a table is stored."""
