"""Every command and operation, through each interface that has it."""
