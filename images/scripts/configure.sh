# Lets an agent commit, and spares git from hashing every file anew in each sandbox.
cat >>.git/config <<'END'
[core]
	bare = false
	checkStat = minimal
	trustctime = false
[user]
	name = agent
	email = agent@sandbox.invalid
END
mkdir -p .git/info
echo __pycache__/ >.git/info/exclude
