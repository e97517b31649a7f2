"""The check that one would otherwise write: Playwright with role locators. Takes the site's address and account."""

import os
import random
import shutil
import sys

from playwright.sync_api import expect, sync_playwright

url, username = sys.argv[1:]
first, second = random.randint(300, 499), random.randint(300, 499)

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1280, "height": 860})
    page.goto(url)
    page.get_by_role("textbox", name="Email").fill(username)
    page.get_by_label("Password").fill(os.environ["PASSWORD"])
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("textbox", name="Message").fill(f"What is {first} plus {second}?")
    page.get_by_role("button", name="Send").click()
    conversation = page.get_by_role("log", name="Conversation")
    expect(conversation.get_by_role("article").last).to_contain_text(str(first + second))
    expect(conversation).to_have_attribute("aria-busy", "false")
    browser.close()
