"""What subscribed channels are told: alerts, storms, recoveries, mutes and digests."""
