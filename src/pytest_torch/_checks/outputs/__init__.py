"""The outputs are the stated or stored ones, however the model is run or reloaded."""
