"""The test classes behind the YAML cases and the white-box tests."""
