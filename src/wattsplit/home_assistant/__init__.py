"""Reading a home's meter from Home Assistant, and writing its parts back as statistics."""
