defaults:
  needs: chromium
  directory: ~/work/web
  files:
    page.html: <body><script>document.body.append("sum " + (2 + 3))</script>
    browse.js: |
      (async () => {
        const server = require('http').createServer((_, r) => r.end(require('fs').readFileSync('page.html'))).listen(0);
        const browser = await require('playwright-core').chromium.launch({executablePath: '/usr/bin/chromium'});
        const page = await browser.newPage();
        await page.goto(`http://localhost:${server.address().port}/`);
        console.log(await page.innerText('body'));
        await page.screenshot({path: 'page.png'});
        await browser.close();
        server.close();
      })();

headless Chromium:
  # Its log has times, pids and threads, in no fixed order.
  run: chromium --headless --no-sandbox --dump-dom page.html 2> /dev/null
  expect: sum 5

Playwright:
  needs: chromium ~/work/web
  run: node browse.js
  expect: sum 5

a screenshot and a PDF from Chromium:
  run: chromium --headless --no-sandbox --screenshot=page.png --print-to-pdf=page.pdf page.html 2> /dev/null; ls page.*
  expect: [page.png, page.pdf]
  varies: page.pdf
