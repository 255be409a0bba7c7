"""haartrack behind the interfaces of other toolkits. Each module needs its toolkit installed."""
