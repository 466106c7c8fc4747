"""What differs from one broker to the next: addresses, connections and kombu transports."""
