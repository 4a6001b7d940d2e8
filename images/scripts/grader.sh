# Adds what a grader installed, and the recording of its downloads, to the task's image.
cd "$BUILD"
tar -xof workspace.tar
if [ -f installed.tar ]; then
  xargs -0r rm -rf -- <removed
  tar -xpf installed.tar --numeric-owner -C /
fi
mv grader /opt/fairtrial/
