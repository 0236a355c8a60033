"""Copies jobs' results from their backends into Slack's files.

copier        the loop: takes each message that waits for files through the steps below
fetcher       downloads an output, and keeps it in the store
single_files  for a few outputs: names, converts (pictures) and uploads each one
bundler       for many: uploads contact sheets (sheets), and ZIPs and a CSV (archives)
upload_state  records which of a message's files are uploaded, and why others are not
"""
