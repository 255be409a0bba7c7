"""Workers on other hosts: the gateway, its keys, hosted stages and the remote worker."""
