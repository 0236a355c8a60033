"""Copies jobs' results from their backends into Slack's files.

copier        the loop: takes each message that waits for files through the steps below
fetcher       downloads an output, and keeps it in the store
single_files  for a few outputs: names (naming), converts (pictures) and uploads each one
bundler       for many: uploads contact sheets (sheets), and ZIPs and a CSV (archives)
decoder       runs the work on pictures, within a budget of memory
budget        limits the bytes in use at once, in memory or in temporary files
uploader      gives each upload its turn, and makes it once for all messages
upload_state  records which of a message's files are uploaded, and why others are not
"""
