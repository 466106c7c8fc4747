"""The records that workflows are about: mapped classes, kept records and adapters."""
