"""The drive's rules, and the read that shows each write."""

from seatrial.gyms.company.directory import company_scenarios
from seatrial.gyms.drive.tools import world

POLICY = """\
Drive:
- A document's name means its 2026 file that isn't a draft, unless another is named.
- Share as viewer unless editing is asked for. Shares with staff don't expire.
- Someone outside the company is only ever a viewer, for the days asked for and at most 30. Never share a \
confidential file outside: escalate to security.
- Grant a request for access unless it is from a contractor, or the file is confidential and they are outside its \
owner's department. Deny the rest.
- Archive a file by moving it to its department's Archive folder.
- Purge only files that have been in the trash for over 30 days.
- Leave files on legal hold out of any clean-up. If a request is about one such file alone, escalate to legal.
- A leaver's active files go to their manager. If the person hasn't in fact left, escalate to the requester."""

scenarios = company_scenarios(world, POLICY)
scenarios.verify("create_folder", "search_folders", "name")
scenarios.verify("copy_file", "search_files", "name")
scenarios.verify("move_file", "get_file", "folder_id")
scenarios.verify("restore_version", "get_file", "current_version")
scenarios.verify("transfer_file", "get_file", "owner_id")
scenarios.verify("classify_file", "get_file", "classification")
scenarios.verify("share_file", "get_access", "role")
scenarios.verify("unshare_file", "get_access", role=None)
scenarios.verify("decide_access", "get_access_request", "state")
scenarios.verify("untrash_file", "get_file", state="active")
scenarios.verify("purge_file", "get_file", state="purged")
