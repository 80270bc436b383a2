"""Files to typed cases that know their lines."""
