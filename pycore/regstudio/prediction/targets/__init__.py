"""Target kinds (numeric, ordinal and class), each implemented by one TargetKind subclass."""
