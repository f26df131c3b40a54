import { render } from 'preact';
import { App } from './app/app.js';
import { startTheme } from './app/theme.js';

startTheme();
render(<App />, document.body.appendChild(document.createElement('div')));
