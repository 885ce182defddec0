"""What a request passes before Django sees it: who sent it, to which name, how often, and how large it is."""
