"""The scripts that run in the page. An exported file holds their text."""

from monitor.export.page_scripts import own_script, shared_script

DOM = shared_script()
READ = own_script("read")
STATE = own_script("state")
CONTROLS = own_script("controls")
ROW = own_script("row")
CHOICE = own_script("choice")
SELECT_ALL = own_script("select_all")
SET_VALUE = own_script("set_value")
