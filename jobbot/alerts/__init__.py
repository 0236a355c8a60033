"""What subscribed channels are told: alerts, storms, mutes and digests."""
